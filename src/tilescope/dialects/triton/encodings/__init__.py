"""Triton's encodings: from parameters to bases and back. TTGIR and Gluon both spell these."""
