"""Head motion between the frames of a dynamic PET, found by aligning the frames with each other."""
