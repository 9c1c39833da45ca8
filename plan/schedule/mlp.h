#pragma once

#include <memory>

#include "plan/job.h"
#include "plan/plan_builder.h"
#include "plan/schedule/schedule.h"

namespace rehearse::detail {

// A schedule names no model, so it trains this one: a small residual layer for each stage, and a mean squared
// error. This holds the model's kernels and describes its buffers, for one plan.
class Mlp {
 public:
  Mlp(PlanBuilder& plan, const Schedule& schedule);

  struct Kernels {
    KernelId forward;          // input, weights
    KernelId input_gradient;   // input, output, weights, output's gradient
    KernelId weight_gradient;  // input, output, output's gradient; accumulates
    KernelId loss;             // output, target; accumulates
    KernelId loss_gradient;    // output, target
    KernelId average;          // Divides by the number of micro-batches.
    KernelId copy;
  };
  const Kernels& kernels() const { return kernels_; }
  KernelId fetch_loss();
  KernelId fetch_gradient(Stage stage);

  // The two that hold a micro-batch of the data are unwritten if it is out of range.
  Buffer data(std::uint32_t microbatch, SiteId site);
  Buffer target(std::uint32_t microbatch, SiteId site);
  Buffer rows(SiteId site) const { return {rows_, site}; }
  Buffer weights(Stage stage, SiteId site);
  Buffer gradient(SiteId site) const { return {.type = matrix_, .site = site, .initially = Initially::zero}; }
  Buffer loss(SiteId site) const { return {.type = scalar_, .site = site, .initially = Initially::zero}; }

 private:
  Buffer part_of(std::string_view input, std::uint32_t microbatch, SiteId site);

  PlanBuilder& plan_;
  std::uint32_t microbatches_;
  TypeId rows_;
  TypeId matrix_;
  TypeId scalar_;
  Kernels kernels_;
};

// The same kernels on one rank, one micro-batch after another.
std::shared_ptr<const ReferenceProgram> mlp_program(const Schedule& schedule, const Limits& limits);
// One pass over the whole batch, from the ordinary operators and their gradients.
std::shared_ptr<const Graph> mlp_graph(const Schedule& schedule);

}  // namespace rehearse::detail
