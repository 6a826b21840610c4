//! Viewcast's world, interest management and frame packing, free of I/O.
