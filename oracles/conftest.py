# These run in a vendor's own process, and have no doctests.
collect_ignore_glob = ["*_child.py"]
