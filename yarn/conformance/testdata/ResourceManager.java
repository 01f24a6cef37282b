// Apache Hadoop's own RPC server, SASL code and YARN protocol classes, in front of a table of one node.
// There is no scheduler behind it. Usage: ResourceManager yarn-site.xml [KEYTAB]
// It prints its two ports and then each update, and ends with its standard input.

import java.lang.reflect.Proxy;
import java.net.InetSocketAddress;
import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.ipc.Server;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.yarn.api.ApplicationClientProtocol;
import org.apache.hadoop.yarn.api.protocolrecords.GetClusterNodesRequest;
import org.apache.hadoop.yarn.api.protocolrecords.GetClusterNodesResponse;
import org.apache.hadoop.yarn.api.records.*;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.exceptions.YarnException;
import org.apache.hadoop.yarn.ipc.YarnRPC;
import org.apache.hadoop.yarn.server.api.ResourceManagerAdministrationProtocol;
import org.apache.hadoop.yarn.server.api.protocolrecords.UpdateNodeResourceRequest;
import org.apache.hadoop.yarn.server.api.protocolrecords.UpdateNodeResourceResponse;
import org.apache.hadoop.yarn.util.resource.ResourceUtils;

public class ResourceManager {
  static final NodeId NODE = NodeId.newInstance("worker-1", 8041);
  static volatile Resource size;

  static Object handle(Object request) throws Exception {
    if (request instanceof GetClusterNodesRequest asked) {
      NodeReport report = NodeReport.newInstance(NODE, NodeState.RUNNING, "worker-1:8042", "/rack", Resource.newInstance(512, 1), size, 1, "", 0);
      return GetClusterNodesResponse.newInstance(asked.getNodeStates().contains(NodeState.RUNNING) ? List.of(report) : List.of());
    }
    for (var update : ((UpdateNodeResourceRequest) request).getNodeResourceMap().entrySet()) {
      if (!update.getKey().equals(NODE)) {
        throw new YarnException("unrecognized node: " + update.getKey());
      }
    }
    ResourceOption option = ((UpdateNodeResourceRequest) request).getNodeResourceMap().get(NODE);
    size = option.getResource();
    System.out.printf("%s %d %d %d %d%n", UserGroupInformation.getCurrentUser().getShortUserName(),
        size.getVirtualCores(), size.getMemorySize(), size.getResourceValue("yarn.io/gpu"), option.getOverCommitTimeout());
    return UpdateNodeResourceResponse.newInstance();
  }

  static int serve(Class<?> protocol, Configuration conf) {
    Object service = Proxy.newProxyInstance(protocol.getClassLoader(), new Class<?>[] {protocol}, (self, method, args) -> handle(args[0]));
    Server server = YarnRPC.create(conf).getServer(protocol, service, new InetSocketAddress("127.0.0.1", 0), conf, null, 1);
    server.start();
    return server.getPort();
  }

  public static void main(String[] args) throws Exception {
    Configuration conf = new YarnConfiguration();
    conf.addResource(new Path(args[0]));
    conf.set(YarnConfiguration.RESOURCE_TYPES, "yarn.io/gpu");
    ResourceUtils.resetResourceTypes(conf);
    size = Resource.newInstance(1024, 1, java.util.Map.of("yarn.io/gpu", 2L));
    UserGroupInformation.setConfiguration(conf);
    if (args.length > 1) {
      UserGroupInformation.loginUserFromKeytab(conf.get(YarnConfiguration.RM_PRINCIPAL), args[1]);
    }
    System.out.println(serve(ApplicationClientProtocol.class, conf) + " " + serve(ResourceManagerAdministrationProtocol.class, conf));
    System.in.readAllBytes();
    System.exit(0);
  }
}
