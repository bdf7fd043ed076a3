# One affine step and four non-rigid ones. This is the default of both presets, so it changes nothing.
{}
