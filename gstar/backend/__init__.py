"""Where requests are carried out. `protocol` is the contract; `local` serves a store on this
machine.
"""
