"""How to fit one kind of class, and how to measure queries against many of them."""
