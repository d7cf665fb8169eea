"""Under Landlock, ordinary programs work or say why not, and the user's files stay as they are.

A test that takes the `machine` fixture runs as root and as another user, with user namespaces allowed and
blocked.
"""
