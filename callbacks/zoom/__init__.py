"""What a zoom run leaves behind."""
