/* workloads/shared_lane.yaml in Promela. `spin -DP=6 -a` sets the number of stages. `xr` and `xs` name each
   channel's only reader and writer, which partial-order reduction needs. A kernel is two steps, its start
   and its finish, and all that can be is folded into them. */
#define M (2 * P)

/* Channel s lies before stage s. The first and the last are unused. */
chan activations[P + 1] = [2] of { bit };
chan gradients[P + 1] = [2] of { bit };
bool is_busy[P];
byte slots[P]; /* Those in use. With the lane free, each holds a finished forward. */

proctype forward(byte stage; chan input; chan output) {
  xr input;
  xs output;
  byte done = 0;
  do
  :: done < M ->
     if :: stage > 0 -> input ? _ :: else fi;
     d_step { !is_busy[stage] && slots[stage] < P - stage -> is_busy[stage] = true; slots[stage]++ };
     d_step { is_busy[stage] = false; done++ };
     if :: stage < P - 1 -> output ! 0 :: else fi
  :: else -> break
  od
}

proctype backward(byte stage; chan input; chan output) {
  xr input;
  xs output;
  byte done = 0;
  do
  :: done < M ->
     if :: stage < P - 1 -> input ? _ :: else fi;
     d_step { !is_busy[stage] && slots[stage] > 0 -> is_busy[stage] = true };
     d_step { is_busy[stage] = false; slots[stage]--; done++ };
     if :: stage > 0 -> output ! 0 :: else fi
  :: else -> break
  od
}

init {
  byte stage = 0;
  atomic {
    do
    :: stage < P ->
       run forward(stage, activations[stage], activations[stage + 1]);
       run backward(stage, gradients[stage + 1], gradients[stage]);
       stage++
    :: else -> break
    od
  }
}
