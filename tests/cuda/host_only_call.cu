// A faulty kernel, which host_calls.sh must find.
#include "exec/cuda/launch.h"

int only_on_the_host(std::int64_t i);

template <class T>
struct CallsTheHost {
  T* output;
  constexpr void operator()(std::int64_t i) const { output[i] = only_on_the_host(i); }
};

template __global__ void rehearse::detail::cuda::each_item(std::int64_t, CallsTheHost<int>);
