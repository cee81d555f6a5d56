"""The fault drill: real workers run real commands while things are done to them."""
