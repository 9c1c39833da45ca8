#pragma once

#include "record/mpi/collective.h"

// What each collective gives, takes, reads and writes. The parameters are MPI's, for all forms of the call.
namespace rehearse::detail::mpi_layer::patterns {

using In = const void*&;
using Out = void*&;
using Count = MPI_Count;
using Type = MPI_Datatype;
using Types = const MPI_Datatype*&;

void barrier(Collective& call, MPI_Comm communicator);
void broadcast(Collective& call, Out buffer, Count count, Type type, int root, MPI_Comm communicator);

void gather(Collective& call, In in, Count in_count, Type in_type, Out out, Count out_count, Type out_type,
            int root, MPI_Comm communicator);
void gather_v(Collective& call, In in, Count in_count, Type in_type, Out out, Integers out_counts,
              Integers out_places, Type out_type, int root, MPI_Comm communicator);
void scatter(Collective& call, In in, Count in_count, Type in_type, Out out, Count out_count, Type out_type,
             int root, MPI_Comm communicator);
void scatter_v(Collective& call, In in, Integers in_counts, Integers in_places, Type in_type, Out out,
               Count out_count, Type out_type, int root, MPI_Comm communicator);

// Whom a member exchanges blocks with.
enum class Among : std::uint8_t { all, neighbours };

void all_gather(Collective& call, Among among, In in, Count in_count, Type in_type, Out out, Count out_count,
                Type out_type, MPI_Comm communicator);
void all_gather_v(Collective& call, Among among, In in, Count in_count, Type in_type, Out out,
                  Integers out_counts, Integers out_places, Type out_type, MPI_Comm communicator);
void all_to_all(Collective& call, Among among, In in, Count in_count, Type in_type, Out out, Count out_count,
                Type out_type, MPI_Comm communicator);
void all_to_all_v(Collective& call, Among among, In in, Integers in_counts, Integers in_places, Type in_type,
                  Out out, Integers out_counts, Integers out_places, Type out_type, MPI_Comm communicator);
void all_to_all_w(Collective& call, Among among, In in, Integers in_counts, Integers in_offsets,
                  Types in_types, Out out, Integers out_counts, Integers out_offsets, Types out_types,
                  MPI_Comm communicator);

void reduce(Collective& call, In in, Out out, Count count, Type type, MPI_Op operation, int root,
            MPI_Comm communicator);
void all_reduce(Collective& call, In in, Out out, Count count, Type type, MPI_Op operation,
                MPI_Comm communicator);
void scan(Collective& call, In in, Out out, Count count, Type type, MPI_Op operation, MPI_Comm communicator);
void exclusive_scan(Collective& call, In in, Out out, Count count, Type type, MPI_Op operation,
                    MPI_Comm communicator);
void reduce_scatter(Collective& call, In in, Out out, Integers counts, Type type, MPI_Op operation,
                    MPI_Comm communicator);
void reduce_scatter_block(Collective& call, In in, Out out, Count count, Type type, MPI_Op operation,
                          MPI_Comm communicator);

}  // namespace rehearse::detail::mpi_layer::patterns
