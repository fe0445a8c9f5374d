"""Where each body is: the DH and product-of-exponentials strategies, and what they give."""
