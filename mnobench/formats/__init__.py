"""What is stored: records, saved models, exported data and files of predictions."""
