"""Where requests are carried out. `protocol` is the contract, `local` serves a folder, and
`remote` a URL. The third backend is in `gstar.cluster`.
"""
