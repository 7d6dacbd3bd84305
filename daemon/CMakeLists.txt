bearingd_add_folders(.)
