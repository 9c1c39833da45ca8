import torch


class GraphModule(torch.nn.Module):
    def forward(
        self,
        L_x_: torch.Tensor,
        L_self_modules_stem_parameters_weight_: torch.Tensor,
        L_self_modules_block1_parameters_weight_: torch.Tensor,
        L_self_modules_block1_buffers_running_mean_: torch.Tensor,
        L_self_modules_block1_buffers_running_var_: torch.Tensor,
        L_self_modules_block2_parameters_weight_: torch.Tensor,
        L_self_modules_block2_buffers_running_mean_: torch.Tensor,
        L_self_modules_block2_buffers_running_var_: torch.Tensor,
        L_self_modules_block3_parameters_weight_: torch.Tensor,
        L_self_modules_block3_buffers_running_mean_: torch.Tensor,
        L_self_modules_block3_buffers_running_var_: torch.Tensor,
        L_self_modules_head_parameters_weight_: torch.Tensor,
    ):
        x = torch.conv2d(L_x_, L_self_modules_stem_parameters_weight_, None, (1, 1), (1, 1), (1, 1), 1)
        out = torch.nn.functional.max_pool2d(x, 3, 2, 0, 1, ceil_mode=True, return_indices=False)
        x = None
        conv_1 = torch.conv2d(out, L_self_modules_block1_parameters_weight_, None, (1, 1), (1, 1), (1, 1), 1)
        norm_1 = torch.nn.functional.batch_norm(
            conv_1, L_self_modules_block1_buffers_running_mean_, L_self_modules_block1_buffers_running_var_
        )
        norm_1 += out
        out_1 = torch.nn.functional.relu(norm_1, inplace=True)
        out = conv_1 = norm_1 = None
        conv_2 = torch.conv2d(out_1, L_self_modules_block2_parameters_weight_, None, (1, 1), (1, 1), (1, 1), 1)
        norm_2 = torch.nn.functional.batch_norm(
            conv_2, L_self_modules_block2_buffers_running_mean_, L_self_modules_block2_buffers_running_var_
        )
        norm_2 += out_1
        out_2 = torch.nn.functional.relu(norm_2, inplace=True)
        out_1 = conv_2 = norm_2 = None
        conv_3 = torch.conv2d(out_2, L_self_modules_block3_parameters_weight_, None, (1, 1), (1, 1), (1, 1), 1)
        norm_3 = torch.nn.functional.batch_norm(
            conv_3, L_self_modules_block3_buffers_running_mean_, L_self_modules_block3_buffers_running_var_
        )
        norm_3 += out_2
        out_3 = torch.nn.functional.relu(norm_3, inplace=True)
        out_2 = conv_3 = norm_3 = None
        pooled = torch.nn.functional.adaptive_avg_pool2d(out_3, (1, 1))
        features = torch.flatten(pooled, 1)
        logits = torch._C._nn.linear(features, L_self_modules_head_parameters_weight_, None)
        return (logits,)
