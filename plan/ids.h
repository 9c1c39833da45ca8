#pragma once

#include <cstdint>

#include "base/id.h"

namespace rehearse::detail {

// Into the tables that all ranks share.
enum class NameId : std::uint32_t {};
enum class SourceId : std::uint32_t {};
enum class SiteId : std::uint32_t {};
enum class TypeId : std::uint32_t {};
enum class KernelId : std::uint32_t {};
enum class InputId : std::uint32_t {};
enum class GroupId : std::uint32_t {};
enum class ChannelId : std::uint32_t {};

// Into one rank's tables.
enum class TaskId : std::uint32_t {};
enum class EdgeId : std::uint32_t {};
enum class LaneId : std::uint32_t {};
enum class BufferId : std::uint32_t {};
enum class RangeId : std::uint32_t {};

}  // namespace rehearse::detail
