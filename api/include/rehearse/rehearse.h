#pragma once

// Everything but rehearse/properties.h, which needs RapidCheck.
#include <rehearse/errors.h>
#include <rehearse/generate.h>
#include <rehearse/graph.h>
#include <rehearse/limits.h>
#include <rehearse/logical_graph.h>
#include <rehearse/operator.h>
#include <rehearse/placement.h>
#include <rehearse/result.h>
#include <rehearse/scenario.h>
#include <rehearse/task_graph.h>
#include <rehearse/tensor.h>
#include <rehearse/work.h>
