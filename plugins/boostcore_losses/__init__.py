"""The built-in losses. They are found through entry points and use only `boostcore.plugin`."""
