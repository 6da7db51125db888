"""Groups, their members and their policy, and what callers sign in with. It knows nothing of the server's routes."""
