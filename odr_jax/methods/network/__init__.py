"""The ordinal network: any Linen module, trained under any objective."""
