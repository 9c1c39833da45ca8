#pragma once

#include <rehearse/errors.h>
#include <rehearse/graph.h>
#include <rehearse/operator.h>
#include <rehearse/result.h>
#include <rehearse/scenario.h>
#include <rehearse/task_graph.h>
#include <rehearse/tensor.h>
