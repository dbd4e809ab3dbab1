"""What becomes of detections: records in a results file, and pictures and labels in folders."""
