"""The bowtie: a view generator and a prototypical head that feed each other (FBNet)."""
