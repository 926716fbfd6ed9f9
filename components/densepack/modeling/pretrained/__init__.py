"""`model.pretrained`: a forecaster that others have trained, as one more candidate."""
