"""Makes HyperNodes from node labels, from NVIDIA UFM and from LLDP neighbours."""
