class Meta_L_x_:
    name = "L_x_"
    shape = [2, 3, 12, 12]
    dtype = "torch.float32"
    mean = 0.5
    std = 0.29


class Meta_L_self_modules_stem_parameters_weight_:
    name = "L_self_modules_stem_parameters_weight_"
    shape = [4, 3, 3, 3]
    dtype = "torch.float32"
    mean = 0
    std = 0.2


class Meta_L_self_modules_block1_parameters_weight_:
    name = "L_self_modules_block1_parameters_weight_"
    shape = [4, 4, 3, 3]
    dtype = "torch.float32"
    mean = 0
    std = 0.15


class Meta_L_self_modules_block1_buffers_running_mean_:
    name = "L_self_modules_block1_buffers_running_mean_"
    shape = [4]
    dtype = "torch.float32"
    mean = 0
    std = 0.1


class Meta_L_self_modules_block1_buffers_running_var_:
    name = "L_self_modules_block1_buffers_running_var_"
    shape = [4]
    dtype = "torch.float32"
    mean = 1
    std = 0.1
    min_val = 0


class Meta_L_self_modules_block2_parameters_weight_:
    name = "L_self_modules_block2_parameters_weight_"
    shape = [4, 4, 3, 3]
    dtype = "torch.float32"
    mean = 0
    std = 0.15


class Meta_L_self_modules_block2_buffers_running_mean_:
    name = "L_self_modules_block2_buffers_running_mean_"
    shape = [4]
    dtype = "torch.float32"
    mean = 0
    std = 0.1


class Meta_L_self_modules_block2_buffers_running_var_:
    name = "L_self_modules_block2_buffers_running_var_"
    shape = [4]
    dtype = "torch.float32"
    mean = 1
    std = 0.1
    min_val = 0


class Meta_L_self_modules_block3_parameters_weight_:
    name = "L_self_modules_block3_parameters_weight_"
    shape = [4, 4, 3, 3]
    dtype = "torch.float32"
    mean = 0
    std = 0.15


class Meta_L_self_modules_block3_buffers_running_mean_:
    name = "L_self_modules_block3_buffers_running_mean_"
    shape = [4]
    dtype = "torch.float32"
    mean = 0
    std = 0.1


class Meta_L_self_modules_block3_buffers_running_var_:
    name = "L_self_modules_block3_buffers_running_var_"
    shape = [4]
    dtype = "torch.float32"
    mean = 1
    std = 0.1
    min_val = 0


class Meta_L_self_modules_head_parameters_weight_:
    name = "L_self_modules_head_parameters_weight_"
    shape = [5, 4]
    dtype = "torch.float32"
    mean = 0
    std = 0.5
