#pragma once

#include <cstdint>
#include <span>

#include "checker/symmetry/ports.h"

namespace rehearse::detail::symmetry {

enum class ClassId : std::uint32_t {};
enum class TeamClassId : std::uint32_t {};

// Ranks of one class are of one cohort. On each port their peers are of one class and answer by one port, or
// their teams are of one class. Teams of one class have members of the same classes, by the same ports.
//
// So each moment of a rank waits for the same moments of the same classes as that of any other rank in its
// class. By induction it happens for all or for none of them, and at the same time.
struct Classes {
  Table<Rank, ClassId> of_ranks;
  Table<ClassId, Rank> firsts;
  Table<TeamId, TeamClassId> of_teams;
  Table<TeamClassId, TeamId> first_teams;
};

// With `is_timed`, the ranks of a class also have the same costs, and each of the `loners` is by itself.
// Where the classes keep splitting, as they do along a chain from one odd rank, each rank becomes one.
Classes classes_of(const Ports& ports, bool is_timed, std::span<const Rank> loners);

}  // namespace rehearse::detail::symmetry
