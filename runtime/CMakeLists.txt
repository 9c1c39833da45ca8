rehearse_folder(USES plan)
