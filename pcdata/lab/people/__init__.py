"""Who is who: twins and misfiled selfies, found by their pixels. These checks never label."""
