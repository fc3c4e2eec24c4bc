"""What do these accesses cost?"""
