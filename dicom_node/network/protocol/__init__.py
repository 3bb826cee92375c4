"""pynetdicom's associations, made quick, bounded in memory and bounded in time.

Everything that leans on pynetdicom's private names is in this package.
"""
