"""Reading files, finding the breast and preparing it for the network."""
