"""The compiled core: arrays in, arrays out, and no knowledge of any loss."""
