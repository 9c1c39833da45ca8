rehearse_folder(USES runtime)
