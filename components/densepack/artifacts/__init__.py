"""Every stored format, with its reader and its writer side by side."""
