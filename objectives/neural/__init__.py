"""Small networks that train fast on one CPU core, and the same networks in torch.

An `architecture.Architecture` describes a network. `network.Network` runs it on compiled kernels, and
`torch_network` runs it in torch.
"""
