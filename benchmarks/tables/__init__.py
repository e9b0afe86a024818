"""The default call beside other libraries' defaults, on real tables."""
