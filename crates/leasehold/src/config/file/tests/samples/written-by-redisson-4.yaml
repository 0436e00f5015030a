referenceEnabled: true
tcpKeepAliveCount: 0
commandMapper: !<org.redisson.config.DefaultCommandMapper> {
  }
sslProvider: "JDK"
tcpUserTimeout: 0
nameMapper: !<org.redisson.config.DefaultNameMapper> {
  }
protocol: "RESP2"
keepPubSubOrder: true
valkeyCapabilities: [
  ]
tcpNoDelay: true
maxCleanUpDelay: 1800
nettyThreads: 32
fairLockWaitTimeout: 300000
storageStatisticsInterval: 0
transportMode: "NIO"
minCleanUpDelay: 5
sslVerificationMode: "STRICT"
tcpKeepAlive: true
checkLockSyncedSlaves: true
useScriptCache: true
singleServerConfig:
  tcpKeepAliveCount: 0
  clientName: "orders"
  sslVerificationMode: "STRICT"
  dnsMonitoringInterval: 5000
  connectionPoolSize: 64
  idleConnectionTimeout: 10000
  commandMapper: !<org.redisson.config.DefaultCommandMapper> {
    }
  sslProvider: "JDK"
  tcpUserTimeout: 0
  nameMapper: !<org.redisson.config.DefaultNameMapper> {
    }
  timeout: 2500
  retryDelay: !<org.redisson.config.EqualJitterDelay> {
    maxDelay: PT2S,
    baseDelay: PT1S
  }
  database: 2
  password: "007123"
  dnsMonitoringTimes: 1
  sslEnableEndpointIdentification: true
  connectTimeout: 10000
  tcpNoDelay: true
  retryAttempts: 4
  tcpKeepAliveInterval: 0
  address: "redis://cache:6380"
  keepAlive: false
  subscriptionConnectionMinimumIdleSize: 1
  pingConnectionInterval: 30000
  subscriptionTimeout: 7500
  connectionMinimumIdleSize: 24
  subscriptionConnectionPoolSize: 50
  tcpKeepAliveIdle: 0
  credentialsResolver: !<org.redisson.client.DefaultCredentialsResolver> {
    }
  subscriptionsPerConnection: 5
  username: "locks"
  reconnectionDelay: !<org.redisson.config.EqualJitterDelay> {
    maxDelay: PT10S,
    baseDelay: PT0.1S
  }
lockWatchdogBatchSize: 100
lockWatchdogTimeout: 12000
lazyInitialization: false
useThreadClassLoader: true
slavesSyncTimeout: 1000
tcpKeepAliveInterval: 0
addressResolverGroupFactory: !<org.redisson.connection.SequentialDnsAddressResolverFactory> {
  }
threads: 16
nettyHook: !<org.redisson.client.DefaultNettyHook> {
  }
tcpKeepAliveIdle: 0
credentialsResolver: !<org.redisson.client.DefaultCredentialsResolver> {
  }
reliableTopicWatchdogTimeout: 600000
cleanUpKeysAmount: 100
