"""Works out how a delimited text file is written, from its first rows."""
