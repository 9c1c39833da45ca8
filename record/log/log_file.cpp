#include "record/log/log_file.h"

#include <fmt/core.h>

#include <boost/endian/buffers.hpp>
#include <istream>
#include <ostream>
#include <sstream>

#include "base/error.h"
#include "base/hash.h"
#include "base/text.h"

namespace rehearse::detail::call_log {
namespace {

constexpr std::string_view log_magic = "rehearse calls ";
constexpr std::size_t usual_block_bytes = 1U << 16U;
constexpr std::size_t most_record_bytes = 1U << 24U;
constexpr std::size_t most_block_bytes = 2 * most_record_bytes;

struct BlockHeader {
  boost::endian::little_uint32_buf_t rank;
  boost::endian::little_uint32_buf_t size;
  boost::endian::little_uint64_buf_t checksum;
};
static_assert(sizeof(BlockHeader) == 16);

std::string first_line(const Header& header, std::uint64_t its_version = version) {
  return fmt::format("{}{} {} {}\n", log_magic, its_version, header.ranks, name_of(header.backend));
}

std::uint64_t checksum_after(std::uint64_t earlier, Rank rank, std::string_view block) {
  return mix(mix(earlier, index(rank)), hash_bytes(block));
}

// Returns whether there were that many.
bool append_bytes(std::istream& in, std::size_t count, std::string& bytes) {
  const std::size_t before = bytes.size();
  bytes.resize(before + count);
  in.read(bytes.data() + before, static_cast<std::streamsize>(count));
  bytes.resize(before + static_cast<std::size_t>(in.gcount()));
  return bytes.size() == before + count;
}

}  // namespace

bool begins_as_log(std::istream& in) {
  std::string start;
  return append_bytes(in, log_magic.size(), start) && start == log_magic;
}

LogWriter::LogWriter(std::ostream& out, const Header& header)
    : out_(out), checksum_(hash_bytes(first_line(header))) {
  out_ << first_line(header);
}

void LogWriter::add_encoded(Rank rank, const Framed& record) {
  make_room(rank);
  block_ += static_cast<char>(record.kind);
  Encoder{block_}(record.fields);
}

void read_part(Rank rank, std::istream& part, const std::function<void(const Framed&)>& visit) {
  std::string pending;
  if (!append_bytes(part, part_header.size(), pending) || pending[0] == 0) return;
  if (pending != part_header)
    throw InputError(fmt::format("rank {} was recorded by another release of the recorder", index(rank)));
  pending.clear();
  for (bool has_more = true; has_more;) {
    has_more = append_bytes(part, usual_block_bytes, pending);
    std::string_view rest = pending;
    while (const std::optional<Framed> record = take_record(rest)) visit(*record);
    if (rest.starts_with('\0')) return;
    if (rest.size() > most_record_bytes) {
      throw InputError(fmt::format("rank {} made a record of more than {} bytes", index(rank),
                                   with_commas(most_record_bytes)));
    }
    pending.erase(0, pending.size() - rest.size());
  }
}

void LogWriter::make_room(Rank rank) {
  ENSURE(rank >= rank_);
  if (rank != rank_ || block_.size() >= usual_block_bytes) finish();
  rank_ = rank;
}

void LogWriter::finish() {
  if (block_.empty()) return;
  ENSURE(block_.size() <= most_block_bytes);
  checksum_ = checksum_after(checksum_, rank_, block_);
  BlockHeader header{};
  header.rank = index(rank_);
  header.size = static_cast<std::uint32_t>(block_.size());
  header.checksum = checksum_;
  out_.write(reinterpret_cast<const char*>(&header), sizeof header) << block_;
  block_.clear();
}

BlockReader::BlockReader(std::istream& in, std::string path, const Limits& limits)
    : in_(in), path_(std::move(path)) {
  read_header(limits);
}

void BlockReader::refuse(std::string_view cause) const {
  throw InputError(fmt::format("{}: {}", path_, cause));
}

void BlockReader::read_header(const Limits& limits) {
  constexpr std::size_t longest_line = 100;
  in_.clear();
  in_.seekg(0);
  if (!begins_as_log(in_)) refuse("it is not a call log, as `rehearse capture --out` writes one");
  std::string line;
  while (!line.ends_with('\n') && line.size() < longest_line && append_bytes(in_, 1, line)) continue;
  std::istringstream words(line);
  std::uint64_t its_version = 0;
  if (words >> its_version && its_version > version) {
    refuse(fmt::format("it is a call log of version {}, and this release reads up to {}; upgrade rehearse",
                       its_version, version));
  }
  std::string backend;
  words >> header_.ranks >> backend;
  for (std::size_t i = 0; i <= index(last_of(Backend{})); ++i) {
    if (backend == name_of(id_at<Backend>(i))) header_.backend = id_at<Backend>(i);
  }
  line.insert(0, log_magic);
  if (its_version == 0 || header_.ranks == 0 || line != first_line(header_, its_version))
    refuse("its first line is damaged or incomplete");
  if (header_.ranks > limits.ranks.most)
    refuse(limits.ranks.refusal(fmt::format("a job of {} ranks", with_commas(header_.ranks))));
  checksum_ = hash_bytes(line);
  offset_ = line.size();
}

std::optional<std::string_view> BlockReader::next_of(Rank rank) {
  if (!is_block_new_ && rank_ != none<Rank>) read_block();
  if (rank_ != rank) return std::nullopt;
  is_block_new_ = false;
  return block_;
}

void BlockReader::read_block() {
  const auto refuse_block = [&] { refuse(fmt::format("the block at byte {} is damaged", offset_)); };
  BlockHeader header{};
  in_.read(reinterpret_cast<char*>(&header), sizeof header);
  const bool has_begun = in_.gcount() > 0;
  const Rank rank{header.rank.value()};
  if (in_ && (rank < rank_ || index(rank) >= header_.ranks || header.size.value() > most_block_bytes))
    refuse_block();
  block_.clear();
  if (!in_ || !append_bytes(in_, header.size.value(), block_)) {
    if (in_.bad()) refuse("cannot read it");
    is_truncated_ = has_begun;
    rank_ = none<Rank>;
    return;
  }
  checksum_ = checksum_after(checksum_, rank, block_);
  if (checksum_ != header.checksum.value()) refuse_block();
  offset_ += sizeof header + block_.size();
  rank_ = rank;
  is_block_new_ = true;
}

}  // namespace rehearse::detail::call_log
