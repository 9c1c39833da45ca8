#include "formats/models/read_model.h"

#include <strings.h>

#include <filesystem>

#include "formats/models/graphnet/graphnet.h"
#include "formats/models/onnx/onnx.h"
#include "formats/models/weight_scopes.h"

namespace rehearse::detail::model {

bool is_model_path(const std::string& path) {
  return strcasecmp(std::filesystem::path(path).extension().c_str(), ".onnx") == 0 ||
         is_graphnet_sample(path);
}

ImportedModel read_model(const std::string& path, const Limits& limits) {
  ImportedModel model = is_graphnet_sample(path) ? read_graphnet(path, limits) : read_onnx(path, limits);
  infer_scopes_from_weights(model);
  return model;
}

}  // namespace rehearse::detail::model
