"""The merge queue: putting finished work on a branch whose head is never red."""
