"""What a host keeps on its disk, and when that goes."""
