"""A general back-propagation network, on the kernel that the controller uses."""
