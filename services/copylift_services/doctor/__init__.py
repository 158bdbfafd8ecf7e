"""`copylift doctor`: a test visitor's way from a page to a readout, over HTTP as a shop's would go."""
