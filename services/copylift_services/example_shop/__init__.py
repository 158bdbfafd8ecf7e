"""A small shop that shows how a storefront uses the script and reports its orders."""
