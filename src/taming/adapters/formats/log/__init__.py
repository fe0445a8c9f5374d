"""Reads a robot's log from text files and ROS bags, as loggers and spreadsheets write them."""
