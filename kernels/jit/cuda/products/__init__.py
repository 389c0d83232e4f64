"""The template for contractions that read both operands many times: matrix products, and convolutions as such."""
