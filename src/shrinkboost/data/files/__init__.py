"""Tables from files, as people save them. `source.DataFile` is the way in."""
