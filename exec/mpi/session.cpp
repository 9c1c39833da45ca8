#include "exec/session.h"

#include <algorithm>
#include <array>
#include <cstdio>

#include "base/error.h"
#include "exec/mpi/control_channel.h"
#include "exec/mpi/transport.h"

namespace rehearse::detail {
namespace {

// No plan can make an MPI call fail, so a failure is the machine's, and the other ranks may be out of reach.
void end_job_on_error(MPI_Comm* /*communicator*/, int* code, ...) {
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(*code, text.data(), &length);
  std::fprintf(stderr, "error: MPI failed: %s\n", text.data());
  MPI_Abort(MPI_COMM_WORLD, 4);
}

void start_mpi() {
  int has_begun = 0;
  int threading = 0;
  MPI_Initialized(&has_begun);
  if (has_begun == 0) MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &threading);
  MPI_Query_thread(&threading);
  if (threading < MPI_THREAD_SERIALIZED) throw MachineError("this MPI cannot be called from two threads");
  MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
  MPI_Comm_create_errhandler(end_job_on_error, &handler);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
  MPI_Errhandler_free(&handler);
}

class MpiSession final : public Session {
 public:
  ControlChannel& control() override { return control_; }

  std::shared_ptr<Transport> connect(const Plan& plan) override {
    return transports_.emplace_back(std::make_shared<MpiTransport>(plan, control_.rank()));
  }

  // MPI uses a communicator's number again, so one that a message may yet reach must never be freed.
  bool reset() override {
    control_.reset();
    int is_idle = std::ranges::all_of(transports_, &MpiTransport::is_idle) ? 1 : 0;
    MPI_Allreduce(MPI_IN_PLACE, &is_idle, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD);
    for (const auto& transport : transports_) {
      if (is_idle == 1) transport->disconnect();
    }
    transports_.clear();
    return is_idle == 1;
  }

  void close() override { MPI_Finalize(); }
  void abort(int status) override { MPI_Abort(MPI_COMM_WORLD, status); }

 private:
  MpiControlChannel control_;
  std::vector<std::shared_ptr<MpiTransport>> transports_;
};

}  // namespace

Session* rehearse_open_session() {
  start_mpi();
  return new MpiSession;
}

}  // namespace rehearse::detail
