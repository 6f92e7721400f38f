"""The conductor: the public API. It holds no state, and routes work to runners."""
