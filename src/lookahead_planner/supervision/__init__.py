"""Whether a robot may be driven, and how it is stopped. Nothing here needs ROS or a clock."""
