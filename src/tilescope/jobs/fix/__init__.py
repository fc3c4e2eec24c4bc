"""Which layout would cost less?"""
