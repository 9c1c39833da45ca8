rehearse_folder(USES formats)
