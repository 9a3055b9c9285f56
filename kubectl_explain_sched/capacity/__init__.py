"""How many pods fit: slots, fragmentation, pools, and placing many pods one after another."""
